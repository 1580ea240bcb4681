const FINAL_TEXT_FRAME = 0x81;

/** The length of a server's frame header, which grows with its payload's (RFC 6455, 5.2). */
const headerSize = (size: number) => (size < 126 ? 2 : size < 65_536 ? 4 : 10);

/**
 * Each text as a WebSocket frame, all in one buffer. `ws.send` makes two stream writes a frame,
 * which doubles what a burst of deltas costs the server.
 */
export function textFrames(texts: readonly string[]): Buffer {
  const sizes = texts.map((text) => Buffer.byteLength(text));
  const frames = Buffer.allocUnsafe(sizes.reduce((sum, size) => sum + headerSize(size) + size, 0));
  let offset = 0;
  sizes.forEach((size, index) => {
    const header = headerSize(size);
    frames[offset] = FINAL_TEXT_FRAME;
    frames[offset + 1] = header === 2 ? size : header === 4 ? 126 : 127;
    if (header === 4) frames.writeUInt16BE(size, offset + 2);
    if (header === 10) frames.writeBigUInt64BE(BigInt(size), offset + 2);
    offset += header + frames.write(texts[index]!, offset + header);
  });
  return frames;
}
