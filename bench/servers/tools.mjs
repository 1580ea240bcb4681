import { createStore } from "@xstate/store";
import { requireFromLibrary } from "../harness/library.mjs";
import { textAt } from "../model/text.mjs";

const { z } = requireFromLibrary("zod");

const inputSchema = z.object({ order: z.number(), note: z.string() });

const describeOrder = ({ order }) => ({ order, status: "shipped", history: textAt(order, 60) });

export const tools = {
  lookup: { description: "Look up an order", inputSchema, execute: describeOrder },

  refund: {
    description: "Refund an order",
    inputSchema,
    needsApproval: true,
    execute: describeOrder,
  },

  annotate: {
    description: "Change the note on one row of the shared state",
    inputSchema,
    execute({ order, note }, { run }) {
      const annotate = ({ rows }) => {
        const index = order % rows.length;
        return { rows: rows.with(index, { ...rows[index], note }) };
      };
      run
        .shareState(createStore({ context: run.input.state, on: { annotate } }))
        .trigger.annotate();
      return "Saved.";
    },
  },
};
