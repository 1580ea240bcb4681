/** The text that the scripted model streams. Servers and the load process derive the same. */

const SENTENCES = [
  "Order # left our Rotterdam warehouse on Tuesday and should reach you within three working days.",
  "I checked the invoice twice: the charge of €#.40 includes VAT, but not the express surcharge.",
  'The carrier\'s last scan says "held at depot", which usually means that the address was incomplete.',
  "\n\n## What happens next\n\n1. We email you a prepaid label.\n2. You drop off parcel #.\n",
  "If the replacement doesn’t fit either — sizes do vary between brands — we’ll refund both pairs.",
  '\n\n```js\nconst order = await fetch("/api/orders/#").then((reply) => reply.json());\n```\n\n',
  "Your warranty covers manufacturing faults for # days, though not accidental damage or wear.",
  "The export was saved as C:\\Reports\\returns-#.csv, with one row for each item.",
  "\n\n| Item | Quantity | Status |\n| --- | --- | --- |\n| Walnut shelf | # | **Shipped** |\n\n",
  "Unfortunately the blue one is out of stock; the supplier expects about # more before spring.",
  "Die Rücksendung ist für Sie kostenlos, und die Gutschrift über # Euro folgt nach der Prüfung.",
  "You can follow it at https://shop.example/track?parcel=#&lang=en whenever you like.",
  "ご注文 # は 本日 発送 されました。",
  "Good news: the discount still applies, so your total drops by # points. 🎉",
  "Before changing the subscription, note that unused credit (currently # units) carries over.",
  "Could you tell me whether the box was already open when it arrived, and attach a photograph?",
  "Banks differ, but most show a pending refund after two days and settle it within a fortnight.",
  "I have passed ticket # to the billing team, who answer between nine and five on weekdays.",
];

/** About a token: a word or a piece of one with its leading space, a few digits, or punctuation. */
const TOKEN = /\s*(?:\p{L}{1,7}|\d{1,3}|[^\s\p{L}\d]{1,3})|\s+/gu;

export const TOKEN_COUNT = 30_000;

const tokens = [];
for (let state = 1; tokens.length < TOKEN_COUNT;) {
  state = (state * 48_271) % 2_147_483_647;
  const sentence = SENTENCES[state % SENTENCES.length].replace("#", String(state % 99_991));
  tokens.push(...` ${sentence}`.match(TOKEN));
}

export const tokenAt = (position) => tokens[position % TOKEN_COUNT];

export const textAt = (position, length) =>
  Array.from({ length }, (_, index) => tokenAt(position + index)).join("");
