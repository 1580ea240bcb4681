/** The stock client fails on an event of more than 10 Mi characters. */
export const EVENT_CHARS = 9 * 1024 * 1024;
