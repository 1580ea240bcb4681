import { startMongod } from "../../scripts/mongod.js";

/** Vitest's global set-up: one mongod for every test file. */
export default async function setup(project) {
  const mongod = await startMongod();
  project.provide("mongoUri", mongod.uri);
  return () => mongod.stop();
}
