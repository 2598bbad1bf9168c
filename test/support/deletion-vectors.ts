// A reader of deletion vectors that shares no code with ours.
import assert from 'node:assert/strict';
import { crc32 } from 'node:zlib';

const Z85 = '0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#';

/** The name of the file that holds a vector of the storage type `u`, with no prefix. */
export function vectorFileOf({ pathOrInlineDv }) {
  const words = pathOrInlineDv
    .match(/.{5}/g)
    .map((group) => [...group].reduce((word, digit) => word * 85 + Z85.indexOf(digit), 0));
  const hex = words.map((word) => word.toString(16).padStart(8, '0')).join('');
  return `deletion_vector_${hex
    .match(/^(.{8})(.{4})(.{4})(.{4})(.*)/)
    .slice(1)
    .join('-')}.bin`;
}

/** The indexes of the deleted rows, from the bytes of the vector's file. */
export function deletedIndexes({ offset, sizeInBytes, cardinality }, file) {
  const data = file.subarray(offset + 4, offset + 4 + sizeInBytes);
  assert.deepEqual(
    [file[0], file.readUInt32BE(offset), file.readUInt32BE(offset + 4 + sizeInBytes)],
    [1, sizeInBytes, crc32(data)],
  );
  assert.equal(data.toString('hex', 0, 16), 'd1d33964010000000000000000000000');

  const indexes = valuesOf(data.subarray(16));
  assert.equal(indexes.length, cardinality);
  return indexes;
}

function valuesOf(bitmap) {
  const word = (at) => bitmap.readUInt16LE(at);
  const hasRuns = word(0) === 12347;
  const count = hasRuns ? word(2) + 1 : word(4);
  const keysAt = hasRuns ? 4 + Math.ceil(count / 8) : 8;
  const hasOffsets = !hasRuns || count >= 4;
  const bit = (start, index) => (bitmap[start + (index >> 3)] >> (index & 7)) & 1;

  const values = [];
  let at = keysAt + (hasOffsets ? 8 : 4) * count;
  for (let index = 0; index < count; index++) {
    const [base, size] = [word(keysAt + 4 * index) * 65_536, word(keysAt + 4 * index + 2) + 1];
    if (hasOffsets) assert.equal(bitmap.readUInt32LE(keysAt + 4 * (count + index)), at);

    if (hasRuns && bit(4, index)) {
      const end = at + 2 + 4 * word(at);
      for (at += 2; at < end; at += 4)
        for (let step = 0; step <= word(at + 2); step++) values.push(base + word(at) + step);
    } else if (size > 4096) {
      for (let value = 0; value < 65_536; value++) if (bit(at, value)) values.push(base + value);
      at += 8192;
    } else {
      for (const end = at + 2 * size; at < end; at += 2) values.push(base + word(at));
    }
  }
  assert.equal(at, bitmap.length);
  return values;
}
