import { randomUUID } from "node:crypto";
import { MongoClient, type Db } from "mongodb";
import { afterAll, inject } from "vitest";

/**
 * The mongod that all test files share. A server holds one `failCommand` setting at a time, so a
 * file that sets it starts its own with `startMongod`.
 */
export const mongoUri = (): string => inject("mongoUri");

let client: MongoClient | undefined;
const databases: Db[] = [];

/** An empty database, dropped after the file's last test. */
export function freshDb(): Db {
  client ??= new MongoClient(mongoUri());
  const db = client.db(`test_${randomUUID()}`);
  databases.push(db);
  return db;
}

afterAll(async () => {
  await Promise.all(databases.map((db) => db.dropDatabase()));
  await client?.close();
});
