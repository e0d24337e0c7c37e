export const BLOCK_BYTES = 4096;
/** The most blocks in one chunk, which is 2 MiB. Part of the format. */
export const CHUNK_BLOCKS = 512;

const PAGE_BYTES = 512;
const PAGE_BLOCKS = PAGE_BYTES * 8;
const ZEROS = Buffer.alloc(BLOCK_BYTES);

export const isZeroBlock = (block: Buffer) => block[0] === 0 && ZEROS.equals(block);

export const blocksOf = (data: Buffer, first: number, count = 1) =>
  data.subarray(first * BLOCK_BYTES, (first + count) * BLOCK_BYTES);

/** The stretches of consecutive blocks that have one kind. `at` is where each starts in `blocks`. */
export function* stretchesOf<Kind>(blocks: Iterable<number>, kindOf: (block: number) => Kind) {
  let open: { first: number; count: number; at: number; kind: Kind } | undefined;
  let at = 0;
  for (const block of blocks) {
    const kind = kindOf(block);
    if (open && block === open.first + open.count && kind === open.kind) open.count++;
    else {
      if (open) yield open;
      open = { first: block, count: 1, at, kind };
    }
    at++;
  }
  if (open) yield open;
}

/** Each of a guest's reads comes through here, and `Array.from` is many times slower. */
export function range(first: number, count: number): number[] {
  const numbers = [];
  for (let at = 0; at < count; at++) numbers.push(first + at);
  return numbers;
}

/** Block numbers, as a bitmap that takes memory and time only where it has members. */
export class BlockSet {
  size = 0;
  readonly #pages = new Map<number, Uint8Array>();

  constructor(blocks: Iterable<number> = []) {
    for (const block of blocks) this.add(block);
  }

  has(block: number): boolean {
    const byte = this.#pages.get(Math.floor(block / PAGE_BLOCKS))?.[(block % PAGE_BLOCKS) >> 3] ?? 0;
    return (byte & (1 << (block & 7))) !== 0;
  }

  /** Says whether the block is new to the set. */
  add(block: number): boolean {
    const number = Math.floor(block / PAGE_BLOCKS);
    let page = this.#pages.get(number);
    if (!page) {
      page = new Uint8Array(PAGE_BYTES);
      this.#pages.set(number, page);
    }
    const [at, bit] = [(block % PAGE_BLOCKS) >> 3, 1 << (block & 7)];
    const byte = page[at] as number;
    if (byte & bit) return false;
    page[at] = byte | bit;
    this.size++;
    return true;
  }

  /** The parts of the whole bitmap that have members, in order, each with its offset in bytes. */
  pages(): [offset: number, bits: Uint8Array][] {
    return [...this.#pages].sort(([a], [b]) => a - b).map(([number, bits]) => [number * PAGE_BYTES, bits]);
  }

  /** A copy of one of `pages`. */
  pageAt(offset: number): Uint8Array {
    return Uint8Array.from(this.#pages.get(offset / PAGE_BYTES) ?? []);
  }

  *[Symbol.iterator](): Generator<number> {
    for (const [offset, bits] of this.pages()) yield* setBits(bits, offset * 8);
  }
}

/** The numbers of a bitmap's set bits, lowest first, when its first bit stands for `first`. */
export function* setBits(bits: Uint8Array, first = 0): Generator<number> {
  for (let at = 0; at < bits.length; at++) {
    for (let byte = bits[at] as number; byte !== 0; byte &= byte - 1)
      yield first + at * 8 + 31 - Math.clz32(byte & -byte);
  }
}
