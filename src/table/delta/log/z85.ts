// The text in which a log holds the bytes of a deletion vector, or of its file's UUID: https://rfc.zeromq.org/spec/32/

const Z85 = '0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#';

/** The length of `bytes` must be a multiple of 4. */
export function encodeZ85(bytes: Buffer): string {
  let text = '';
  for (let at = 0; at < bytes.length; at += 4) {
    const word = bytes.readUInt32BE(at);
    for (let power = 4; power >= 0; power--) text += Z85[Math.floor(word / 85 ** power) % 85];
  }
  return text;
}

export function decodeZ85(text: string): Buffer {
  const groups = text.match(/.{1,5}/gs) ?? [];
  const bytes = Buffer.alloc(4 * groups.length);

  for (const [index, group] of groups.entries()) {
    // Spark fills up the last group with zero bytes. Rust's encoder puts a `#` before it for each byte that it lacks.
    const unpadded = index === groups.length - 1 ? group.replace(/^#{1,3}/, '') : group;
    const digits = Array.from(unpadded, (character) => Z85.indexOf(character));
    const word = digits.reduce((sum, digit) => sum * 85 + digit, 0);
    const length = unpadded.length - 1;
    if (group.length < 5 || digits.includes(-1) || word >= 256 ** length)
      throw new Error('its text is not Z85');
    bytes.writeUIntBE(word, 4 * index, length);
  }
  return bytes;
}
