import { concatenate } from '../../../core/location.ts';
import { type InputFile, type Section, type Sections, withExcerpts } from '../../format.ts';
import { DecodeError } from './errors.ts';
import { FileBytes } from './file-bytes.ts';
import { type Footer, footerBytes, readFooter, TAIL_BYTES } from './footer.ts';

/** Small row groups are joined into sections of about this size, since each section parses the footer again. */
const SECTION_BYTES = 1024 * 1024;

/** For the same reason, a file with a longer footer than this is not divided. */
const MAX_TAIL_BYTES = Math.max(TAIL_BYTES, 256 * 1024);

/** Divides a file at its row groups. It gives nothing for a damaged file, which decoding will report. */
export async function sectionsOf(file: InputFile): Promise<Sections | undefined> {
  const start = Math.max(0, file.size - MAX_TAIL_BYTES);
  const bytes = await concatenate(file.read({ start, end: file.size }));
  const needed = Math.max(TAIL_BYTES, footerBytes(bytes));
  if (needed > bytes.length) return undefined;

  const tail = { start: file.size - needed, bytes: bytes.subarray(-needed) };
  try {
    const footer = await readFooter(new FileBytes(withExcerpts(file, [tail]), undefined), needed);
    return { tail, sections: joinRowGroups(footer) };
  } catch (error) {
    if (error instanceof DecodeError) return undefined;
    throw error;
  }
}

function joinRowGroups(footer: Footer): Section[] {
  const sections: Section[] = [];
  let index = 0;
  for (const group of footer.rowGroups()) {
    const last = sections.at(-1);
    const joined = last && last.end - last.start < SECTION_BYTES ? sections.pop() : undefined;
    const ranges = footer.leaves.map((leaf): { start: number; end: number } => group.chunkOf(leaf));
    if (joined) ranges.push(joined);
    sections.push({
      start: ranges.reduce((least, { start }) => Math.min(least, start), Number.POSITIVE_INFINITY),
      end: ranges.reduce((most, { end }) => Math.max(most, end), 0),
      rowGroups: [...(joined?.rowGroups ?? []), index],
    });
    index++;
  }
  return sections;
}
