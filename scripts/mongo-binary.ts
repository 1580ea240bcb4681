import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { MongoBinary } from "mongodb-memory-server-core";

const cache = process.env.XDG_CACHE_HOME || join(homedir(), ".cache");
const condaPrefix = join(cache, "ag-ui-actors", "mongodb");

function locate(program: string, directories: string[]): string | undefined {
  const file = process.platform === "win32" ? `${program}.exe` : program;
  return directories.map((directory) => join(directory, file)).find((path) => existsSync(path));
}

const onPath = (program: string) => locate(program, process.env.PATH?.split(delimiter) ?? []);

function fromCondaForge(): string | undefined {
  const installed = () => locate("mongod", [join(condaPrefix, "bin")]);
  const micromamba = onPath("micromamba");
  if (micromamba && !installed()) {
    console.error(`Installing MongoDB from conda-forge into ${condaPrefix}`);
    const args = ["create", "-qy", "-p", condaPrefix, "-c", "conda-forge", "mongodb"];
    spawnSync(micromamba, args, { stdio: "inherit" });
  }
  return installed();
}

/** A mongod: the one on PATH, else conda-forge's, else mongodb-memory-server's download. */
export async function findMongod(): Promise<string> {
  try {
    return onPath("mongod") ?? fromCondaForge() ?? (await MongoBinary.getPath());
  } catch (cause) {
    throw new Error(
      "No mongod was found, and none could be downloaded. Install MongoDB Community Server " +
        "(https://www.mongodb.com/docs/manual/installation/) and put mongod on PATH, or install " +
        "micromamba, which then fetches it from conda-forge.",
      { cause },
    );
  }
}

/** The mongos that came with `findMongod`'s mongod. */
export async function findMongos(): Promise<string> {
  const mongod = await findMongod();
  const mongos = locate("mongos", [dirname(mongod)]) ?? onPath("mongos");
  if (mongos) return mongos;
  throw new Error(`No mongos is beside ${mongod} or on PATH. It comes with MongoDB's server.`);
}
