import {
  createActor,
  type Actor,
  type ActorOptions,
  type AnyStateMachine,
  type EmittedFrom,
  type EventFromLogic,
  type Snapshot,
} from "xstate";

type Options<Machine extends AnyStateMachine> = Omit<ActorOptions<Machine>, "snapshot"> & {
  /** A stored snapshot to continue from. Its entry actions do not run again. */
  snapshot?: object;
};

/** Creates an actor, and hands what its machine emits to `perform`. */
export function actorOf<Machine extends AnyStateMachine>(
  machine: Machine,
  options: Options<Machine>,
  perform?: (effect: EmittedFrom<Machine>) => void,
): Actor<Machine> {
  const actor = createActor<AnyStateMachine>(machine, options as ActorOptions<AnyStateMachine>);
  if (perform) actor.on("*", perform);
  return actor as Actor<Machine>;
}

/** The form in which a snapshot is stored; schema/documents.ts describes each machine's. */
export const persist = <Stored>(actor: { getPersistedSnapshot(): Snapshot<unknown> }) =>
  actor.getPersistedSnapshot() as Stored;

/** Rehydrates a stored snapshot, sends it events and returns what to store, with no effects. */
export function advance<Machine extends AnyStateMachine, Stored extends object>(
  machine: Machine,
  snapshot: Stored,
  ...events: EventFromLogic<Machine>[]
): Stored {
  const actor = actorOf(machine, { snapshot }).start();
  for (const event of events) actor.send(event);
  return persist(actor);
}
