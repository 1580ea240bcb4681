import type {
  Actor,
  AnyActorRef,
  AnyStateMachine,
  ContextFrom,
  EmittedFrom,
  EventFromLogic,
  InspectionEvent,
  SnapshotFrom,
} from "xstate";
import { merged } from "../merged.js";
import { actorOf, persist } from "./actors.js";

interface Stored {
  status: string;
  value: unknown;
  context: object;
}

interface State<Machine extends AnyStateMachine> {
  snapshot: SnapshotFrom<Machine>;
  stored: Stored;
  moves: Map<string, Move<Machine>>;
}

interface Move<Machine extends AnyStateMachine> {
  to: State<Machine>;
  effects: EmittedFrom<Machine>[];
}

/** Agents choose step names and cancel reasons, so there could be any number of states. */
const MAX_MOVES = 2000;

/**
 * A machine's transitions, each computed by XState once and then remembered. That is sound because
 * the machines are pure and never read the ids in their context, which are blanked here. An actor
 * for every run, step and text would be half of a short run's CPU.
 */
export class Chart<Machine extends AnyStateMachine> {
  readonly machine: Machine;
  readonly #blankIds: object;
  #states = new Map<string, State<Machine>>();
  #entries = new Map<string, Move<Machine>>();
  #moves = 0;

  constructor(machine: Machine, blankIds: Partial<ContextFrom<Machine>>) {
    this.machine = machine;
    this.#blankIds = blankIds;
  }

  /** The move into the initial state, or else to a stored one. */
  enter(input: object, snapshot?: Stored): Move<Machine> {
    const context = merged(input, this.#blankIds);
    const key = JSON.stringify(snapshot ? [snapshot.value, context] : context);
    const options = { input: context, snapshot: snapshot && { ...snapshot, context } };
    return this.#entries.get(key) ?? this.#compute(this.#entries, key, options);
  }

  move(from: State<Machine>, event: EventFromLogic<Machine>): Move<Machine> {
    const key = Object.keys(event).length === 1 ? event.type : JSON.stringify(event);
    return from.moves.get(key) ?? this.#compute(from.moves, key, { snapshot: from.stored }, event);
  }

  #compute(
    known: Map<string, Move<Machine>>,
    key: string,
    options: object,
    event?: EventFromLogic<Machine>,
  ) {
    if (++this.#moves > MAX_MOVES)
      [this.#states, this.#entries, this.#moves] = [new Map(), new Map(), 0];
    const effects: EmittedFrom<Machine>[] = [];
    const actor = actorOf(this.machine, options, (effect) => effects.push(effect)).start();
    if (event) actor.send(event);

    const stored = persist<Stored>(actor);
    const name = JSON.stringify([stored.value, stored.context]);
    const to = this.#states.get(name) ?? {
      snapshot: actor.getSnapshot(),
      stored,
      moves: new Map(),
    };
    this.#states.set(name, to);
    const move = { to, effects };
    known.set(key, move);
    return move;
  }
}

/** Where a real actor shows a machine to an inspector: at the root, or under another. */
export type Inspection =
  { id: string; inspect: (event: InspectionEvent) => void } | { id: string; parent: AnyActorRef };

interface Setup<Machine extends AnyStateMachine> {
  /** The machine's input. With `snapshot`, that snapshot's context. */
  input: object;
  /** A stored snapshot to continue from. Its entry actions do not run again. */
  snapshot?: Stored;
  inspection: Inspection | undefined;
  perform: (effect: EmittedFrom<Machine>) => void;
}

/** One running instance of a machine. As in an actor, an event waits for the effects of the last. */
export class Running<Machine extends AnyStateMachine> {
  /** Gets the same events, for an inspector's sake. Nothing depends on it. */
  readonly mirror: Actor<Machine> | undefined;
  readonly #chart: Chart<Machine>;
  readonly #setup: Setup<Machine>;
  readonly #entry: Move<Machine>;
  #state: State<Machine>;
  #mailbox: EventFromLogic<Machine>[] | undefined;

  constructor(chart: Chart<Machine>, setup: Setup<Machine>) {
    const { input, snapshot, inspection } = setup;
    this.#chart = chart;
    this.#setup = setup;
    this.#entry = chart.enter(input, snapshot);
    this.#state = this.#entry.to;
    this.mirror =
      inspection && actorOf(chart.machine, { input, snapshot, ...inspection } as object).start();
  }

  /** Carries out what the machine emitted on entering its first state. */
  start(): void {
    for (const effect of this.#entry.effects) this.#setup.perform(effect);
  }

  /** Shared by every instance in this state, so its context lacks this one's ids. */
  get state(): SnapshotFrom<Machine> {
    return this.#state.snapshot;
  }

  send(event: EventFromLogic<Machine>): void {
    if (this.#mailbox) return void this.#mailbox.push(event);
    const mailbox = (this.#mailbox = [event]);
    try {
      for (const next of mailbox) {
        if (this.#state.stored.status !== "active") return;
        const { to, effects } = this.#chart.move(this.#state, next);
        this.#state = to;
        this.mirror?.send(next);
        for (const effect of effects) this.#setup.perform(effect);
      }
    } finally {
      this.#mailbox = undefined;
    }
  }

  /** The snapshot to store: as it is, or as it will be after an event. */
  stored<Form>(after?: EventFromLogic<Machine>): Form {
    const { stored } = after ? this.#chart.move(this.#state, after).to : this.#state;
    const context = merged(stored.context, this.#setup.input);
    return merged(stored, { context }) as Form;
  }
}
