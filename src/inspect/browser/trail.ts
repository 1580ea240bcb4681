import {
  getMicrosteps,
  initialTransition,
  type AnyMachineSnapshot,
  type AnyStateMachine,
  type EventFromLogic,
  type InputFrom,
  type StateValue,
} from "xstate";

const pathOf = (value: StateValue): string =>
  typeof value === "string"
    ? value
    : Object.entries(value).map(([key, child]) => `${key}.${pathOf(child!)}`)[0]!;

/** One actor as far as a viewer can tell: its real machine, sent the events that it must have had. */
export class Trail<Machine extends AnyStateMachine = AnyStateMachine> {
  readonly machine: Machine;
  readonly label: string;
  /** The states that it is known to have been in, such as "started.working". */
  readonly visited = new Set<string>();
  readonly moves: { from: string; to: string }[] = [];
  #snapshot: AnyMachineSnapshot;

  constructor(machine: Machine, label: string, input: InputFrom<Machine>) {
    this.machine = machine;
    this.label = label;
    [this.#snapshot] = initialTransition<AnyStateMachine>(machine, input);
    this.visited.add(this.state);
  }

  get state(): string {
    return pathOf(this.#snapshot.value as StateValue);
  }

  send(...events: EventFromLogic<Machine>[]): void {
    for (const event of events) {
      for (const snapshot of this.#steps(event)) {
        const from = this.state;
        this.#snapshot = snapshot;
        if (this.state !== from) this.moves.push({ from, to: this.state });
        this.visited.add(this.state);
      }
    }
  }

  /** Goes where these events lead, when other ways lead there too and nothing says which it took. */
  jump(...events: EventFromLogic<Machine>[]): void {
    for (const event of events) this.#snapshot = this.#steps(event).at(-1) ?? this.#snapshot;
    this.visited.add(this.state);
  }

  #steps(event: EventFromLogic<Machine>): AnyMachineSnapshot[] {
    if (this.#snapshot.status !== "active") return [];
    return getMicrosteps<AnyStateMachine>(this.machine, this.#snapshot, event).map(
      ([next]) => next as AnyMachineSnapshot,
    );
  }
}
