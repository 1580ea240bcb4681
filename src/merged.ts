/**
 * `{ ...base, ...more }`, for paths that every run or event takes. On Node 20, a literal that
 * starts with a spread gets a new hidden class each time it adds a key.
 */
export const merged = <Base extends object, More extends object>(base: Base, more: More) =>
  Object.assign({}, base, more) as NoInfer<Omit<Base, keyof More> & More>;
