import { hash } from "node:crypto";
import { contentToText, type Message } from "@ag-ui/core";
import type { RunRecord, ThreadVersion } from "../../schema/documents.js";
import { canonicalJson } from "../input/canonical.js";

/** A thread as it stood at one moment. It is frozen, since runs and readers share it. */
export interface Thread {
  messages: readonly Message[];
  state: unknown;
  /** JSON that no client is shown. Absent if there is none, or if it was not read. */
  memory?: unknown;
  /** What is remembered of messages: those that left the view, and those that were denied a privilege. */
  marks: readonly string[];
  /** How it is stored. Absent if it is not, or only in format 1. */
  version?: ThreadVersion;
}

export const NO_STATE = Object.freeze({});

export const EMPTY_THREAD: Thread = Object.freeze({ messages: [], state: NO_STATE, marks: [] });

/** Stock clients send `{}` when they hold no state. */
export const isNoState = (state: unknown): boolean =>
  typeof state === "object" &&
  state !== null &&
  !Array.isArray(state) &&
  Object.keys(state).length === 0;

/** Equal for two messages that say the same. Some clients send text as a single part. */
export function contentKey({ role, content = "" }: Message): string {
  const isText = Array.isArray(content) && content.every(({ type }) => type === "text");
  const text = isText ? contentToText(content) : content;
  return `${role} ${typeof text === "string" ? text : canonicalJson(text)}`;
}

export const shortDigest = (text: string) => hash("sha256", text, "base64url").slice(0, 11);

/** These two keep an outdated copy from bringing back a message that has left the view. */
export const idMark = ({ role, id }: Message) => shortDigest(`id ${role} ${id}`);

export const contentMark = (message: Message) => shortDigest(`content ${contentKey(message)}`);

/** Keeps a later run that allows more, such as a job's, from obeying what a client was not allowed to send. */
export const withheldMark = (message: Message) => shortDigest(`withheld ${contentKey(message)}`);

/** A version 8 UUID, which leaves its bits to the maker. The epoch keeps an erased thread from coming back. */
export function upstreamThreadId({ scope, threadId, epoch, upstreamId }: RunRecord): string {
  const hex = hash("sha256", JSON.stringify([scope, threadId, epoch]));
  return upstreamId ?? hex.replace(/^(.{8})(.{4}).(.{3}).(.{3})(.{12}).*/, "$1-$2-8$3-8$4-$5");
}

const TITLE_LENGTH = 80;

/** The start of the first user message that has text, on one line. */
export function defaultTitle(messages: readonly Message[]): string {
  for (const message of messages) {
    const text = message.role === "user" ? contentToText(message.content).trimStart() : "";
    if (text === "") continue;
    const line = text.slice(0, 4 * TITLE_LENGTH).replaceAll(/\s+/g, " ");
    return Array.from(line).slice(0, TITLE_LENGTH).join("").trimEnd();
  }
  return "";
}
