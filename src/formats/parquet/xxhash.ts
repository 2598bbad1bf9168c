// XXH64 with a seed of 0, which is the hash of Parquet's Bloom filters.
//
// V8 computes with bigints in registers, and allocates none, if they come from a typed array and each result is cut to
// 64 bits. So the state lies in typed arrays, and no bigint is passed to a function.

const PRIME_1 = 0x9e3779b185ebca87n;
const PRIME_2 = 0xc2b2ae3d27d4eb4fn;
const PRIME_3 = 0x165667b19e3779f9n;
const PRIME_4 = 0x85ebca77c2b2ae63n;
const PRIME_5 = 0x27d4eb2f165667c5n;

const STRIPE_BYTES = 32;
const FIRST_LANES = BigUint64Array.of(PRIME_1 + PRIME_2, PRIME_2, 0n, -PRIME_1);

const { asUintN } = BigInt;
const lanes = new BigUint64Array(FIRST_LANES.length);
const input = new BigUint64Array(1);
const inputWords = new Int32Array(input.buffer);
const hash = new BigUint64Array(1);
const hashWords = new Int32Array(hash.buffer);

/** Returns the hash's low and high words, in an array that the next call overwrites. */
export function xxh64(view: DataView, start: number, end: number): Int32Array {
  const stripesEnd = end - ((end - start) % STRIPE_BYTES);
  if (stripesEnd > start) hashStripes(view, start, stripesEnd);
  else hash[0] = PRIME_5;
  setInput(end - start, 0);
  hash[0] = asUintN(64, hash[0] + input[0]);

  let at = stripesEnd;
  for (; at + 8 <= end; at += 8) {
    setInput(view.getInt32(at, true), view.getInt32(at + 4, true));
    const product = asUintN(64, input[0] * PRIME_2);
    const mixed = asUintN(64, hash[0] ^ (((product << 31n) | (product >> 33n)) * PRIME_1));
    hash[0] = asUintN(64, ((mixed << 27n) | (mixed >> 37n)) * PRIME_1 + PRIME_4);
  }
  for (; at + 4 <= end; at += 4) {
    setInput(view.getInt32(at, true), 0);
    const mixed = asUintN(64, hash[0] ^ (input[0] * PRIME_1));
    hash[0] = asUintN(64, ((mixed << 23n) | (mixed >> 41n)) * PRIME_2 + PRIME_3);
  }
  for (; at < end; at++) {
    setInput(view.getUint8(at), 0);
    const mixed = asUintN(64, hash[0] ^ (input[0] * PRIME_5));
    hash[0] = asUintN(64, ((mixed << 11n) | (mixed >> 53n)) * PRIME_1);
  }

  hash[0] = asUintN(64, (hash[0] ^ (hash[0] >> 33n)) * PRIME_2);
  hash[0] = asUintN(64, (hash[0] ^ (hash[0] >> 29n)) * PRIME_3);
  hashWords[0] ^= hashWords[1];
  return hashWords;
}

function hashStripes(view: DataView, start: number, end: number): void {
  for (let lane = 0; lane < 4; lane++) lanes[lane] = FIRST_LANES[lane];
  for (let at = start, lane = 0; at < end; at += 8, lane = (lane + 1) & 3) {
    setInput(view.getInt32(at, true), view.getInt32(at + 4, true));
    const sum = asUintN(64, lanes[lane] + input[0] * PRIME_2);
    lanes[lane] = asUintN(64, ((sum << 31n) | (sum >> 33n)) * PRIME_1);
  }

  hash[0] = asUintN(
    64,
    ((lanes[0] << 1n) | (lanes[0] >> 63n)) +
      ((lanes[1] << 7n) | (lanes[1] >> 57n)) +
      ((lanes[2] << 12n) | (lanes[2] >> 52n)) +
      ((lanes[3] << 18n) | (lanes[3] >> 46n)),
  );
  for (let lane = 0; lane < 4; lane++) {
    const product = asUintN(64, lanes[lane] * PRIME_2);
    hash[0] = asUintN(64, (hash[0] ^ (((product << 31n) | (product >> 33n)) * PRIME_1)) * PRIME_1 + PRIME_4);
  }
}

function setInput(low: number, high: number): void {
  inputWords[0] = low;
  inputWords[1] = high;
}
