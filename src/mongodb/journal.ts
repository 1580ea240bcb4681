import type { Collection, Filter, FindOptions } from "mongodb";
import { FORMAT, type JournalEntry } from "../../schema/documents.js";
import type { JournalDocument } from "../../schema/mongodb.js";
import { JOURNAL_PAGE_LENGTH } from "../store/shared.js";
import type { RunRef, Store } from "../store/store.js";
import {
  checkFormat,
  epochFilter,
  escapeId,
  inGroups,
  unescapeId,
  unescapeThread,
} from "./encoding.js";
import { GroupCommit } from "./group-commit.js";
import type { Texts } from "./texts.js";

const PAGE_ENTRIES = 500;

const entriesAfter = ({ run, after }: { run: RunRef; after: number }) => ({
  ...epochFilter(run),
  runKey: escapeId(run.key),
  last: { $gt: after },
});

export function journalMethods(journal: Collection<JournalDocument>, texts: Texts) {
  const writes = new GroupCommit(journal);

  async function add(entry: JournalEntry): Promise<void> {
    const thread = epochFilter(entry);
    const write = texts.startWrite(thread);
    const document: JournalDocument = {
      format: FORMAT,
      ...thread,
      runKey: escapeId(entry.runKey),
      first: entry.first,
      last: entry.last,
      events: await write.store(entry.events),
    };
    await writes.write({ insertOne: { document } });
    await write.confirm();
  }

  /** Reads the texts of as many documents as make a page. */
  async function pageOf(documents: JournalDocument[]): Promise<JournalEntry[]> {
    const page: JournalEntry[] = [];
    let length = 0;
    for (const document of documents) {
      checkFormat(document);
      const { first, last } = document;
      const events = await texts.load(document.events, document);
      const runKey = unescapeId(document.runKey);
      page.push({ format: FORMAT, ...unescapeThread(document), runKey, first, last, events });
      length += events.length;
      if (length >= JOURNAL_PAGE_LENGTH) break;
    }
    return page;
  }

  // A single batch is 16 MB at most, however long the entries are.
  const find = (filter: Filter<JournalDocument>, options: FindOptions) =>
    journal
      .find(filter, { hint: "entry", singleBatch: true, ...options })
      .toArray()
      .then(pageOf);

  return {
    async append(entries) {
      await Promise.all(entries.map(add));
    },

    readJournal: (run, after) =>
      find(entriesAfter({ run, after }), { sort: { last: 1 }, batchSize: PAGE_ENTRIES }),

    readJournals: (cursors) =>
      inGroups(cursors, (group) =>
        find({ $or: group.map(entriesAfter) }, { batchSize: PAGE_ENTRIES + 4 * group.length }),
      ),
  } satisfies Partial<Store>;
}
