import type { Collection } from "mongodb";
import { FORMAT, type JournalEntry } from "../../schema/documents.js";
import type { JournalDocument } from "../../schema/mongodb.js";
import { JOURNAL_PAGE_LENGTH } from "../store/shared.js";
import type { Store } from "../store/store.js";
import { checkFormat, epochFilter, escapeId } from "./encoding.js";
import { GroupCommit } from "./group-commit.js";
import type { Texts } from "./texts.js";

const PAGE_ENTRIES = 500;

export function journalMethods(journal: Collection<JournalDocument>, texts: Texts) {
  const writes = new GroupCommit(journal);

  async function add(entry: JournalEntry): Promise<void> {
    const thread = epochFilter(entry);
    const document: JournalDocument = {
      format: FORMAT,
      ...thread,
      runKey: escapeId(entry.runKey),
      first: entry.first,
      last: entry.last,
      events: await texts.store(entry.events, thread),
    };
    await writes.write({ insertOne: { document } });
  }

  return {
    async append(entries) {
      await Promise.all(entries.map(add));
    },

    async readJournal(run, after) {
      const { scope, threadId, epoch, key: runKey } = run;
      // A single batch is 16 MB at most, however long the entries are.
      const documents = await journal
        .find(
          { ...epochFilter(run), runKey: escapeId(runKey), last: { $gt: after } },
          { hint: "entry", sort: { last: 1 }, batchSize: PAGE_ENTRIES, singleBatch: true },
        )
        .toArray();

      const page: JournalEntry[] = [];
      let length = 0;
      for (const document of documents) {
        checkFormat(document);
        const { format, first, last } = document;
        const events = await texts.load(document.events, document);
        page.push({ format, scope, threadId, epoch, runKey, first, last, events });
        length += events.length;
        if (length >= JOURNAL_PAGE_LENGTH) break;
      }
      return page;
    },
  } satisfies Partial<Store>;
}
