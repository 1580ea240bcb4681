import type { Reader } from "./reader.js";

interface Waiter<Question, Answer> {
  question: Question;
  answer(answer: Answer | undefined): void;
  fail(error: unknown): void;
}

/** Puts all waiting readers' questions to the store together, so that more readers cost no more queries. */
export class Poll<Question, Answer> {
  readonly #periodMs: number;
  readonly #ask: (questions: Question[]) => Promise<(question: Question) => Answer | undefined>;
  readonly #waiters = new Map<string, Set<Waiter<Question, Answer>>>();
  #timer: NodeJS.Timeout | undefined;

  /** `ask` resolves with a function that answers each question, or gives nothing while there is no news. */
  constructor(
    periodMs: number,
    ask: (questions: Question[]) => Promise<(question: Question) => Answer | undefined>,
  ) {
    this.#periodMs = periodMs;
    this.#ask = ask;
  }

  /** Resolves with the news, or with nothing if the reader closes or is woken first. */
  async wait(topic: string, question: Question, reader: Reader): Promise<Answer | undefined> {
    const waiters = this.#waiters.get(topic) ?? new Set();
    let waiter!: Waiter<Question, Answer>;
    let news: Answer | undefined;
    try {
      await reader.wait((wake, fail) => {
        waiter = {
          question,
          fail,
          answer(answer) {
            news = answer;
            wake();
          },
        };
        this.#waiters.set(topic, waiters.add(waiter));
        this.#timer ??= setTimeout(this.#tick, this.#periodMs);
      });
      return news;
    } finally {
      waiters.delete(waiter);
      if (waiters.size === 0) this.#waiters.delete(topic);
    }
  }

  /** Ends the wait of a topic's readers, or of all. */
  wake(topic?: string): void {
    for (const waiter of topic === undefined ? this.#all() : (this.#waiters.get(topic) ?? []))
      waiter.answer(undefined);
  }

  #all() {
    return [...this.#waiters.values()].flatMap((waiters) => [...waiters]);
  }

  readonly #tick = (): void => {
    const waiters = this.#all();
    if (waiters.length === 0) return void (this.#timer = undefined);
    void this.#ask(waiters.map(({ question }) => question))
      .then((answerTo) => {
        for (const waiter of waiters) {
          const news = answerTo(waiter.question);
          if (news !== undefined) waiter.answer(news);
        }
      })
      .catch((error: unknown) => waiters.forEach((waiter) => waiter.fail(error)))
      .then(() => this.#timer!.refresh());
  };
}
