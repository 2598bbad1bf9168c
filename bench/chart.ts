import type { Comparison, Figures } from './throughput.ts';

const WIDTH = 860;
const LABEL_WIDTH = 270;
const PANEL_WIDTH = 295;
const BAR_ROOM = 215;
const BAR_HEIGHT = 15;
const ROW_HEIGHT = 46;
const TOP = 40;
const COLOURS = { lakesink: '#1f6feb', duckdb: '#9aa4af' };

interface Panel {
  readonly title: string;
  value(figures: Figures): number;
  label(value: number): string;
}

const PANELS: Panel[] = [
  { title: 'Time', value: ({ seconds }) => seconds, label: (seconds) => `${seconds.toFixed(1)} s` },
  {
    title: 'Peak memory',
    value: ({ peakBytes }) => peakBytes / 1e6,
    label: (size) => `${Math.round(size)} MB`,
  },
];

function text(x: number, y: number, words: string, style = ''): string {
  return `<text x="${x}" y="${y}"${style}>${words}</text>`;
}

function bar(x: number, y: number, width: number, colour: string): string {
  return `<rect x="${x}" y="${y}" width="${width}" height="${BAR_HEIGHT}" rx="2" fill="${colour}"/>`;
}

function drawPanel(panel: Panel, left: number, pairs: readonly Required<Comparison>[]): string[] {
  const most = Math.max(...pairs.flatMap(({ lakesink, duckdb }) => [lakesink, duckdb].map(panel.value)));
  const bars = pairs.flatMap((pair, row) =>
    (['lakesink', 'duckdb'] as const).flatMap((engine, index) => {
      const value = panel.value(pair[engine]);
      const width = Math.round((value / most) * BAR_ROOM);
      const top = TOP + row * ROW_HEIGHT + index * (BAR_HEIGHT + 2);
      return [bar(left, top, width, COLOURS[engine]), text(left + width + 6, top + 12, panel.label(value))];
    }),
  );
  return [text(left, 24, `${panel.title} (less is better)`, ' font-weight="bold"'), ...bars];
}

/** Draws the cases that ran beside DuckDB, as SVG. */
export function drawChart(comparisons: readonly Comparison[]): string {
  const pairs = comparisons.filter((pair): pair is Required<Comparison> => pair.duckdb !== undefined);
  const height = TOP + pairs.length * ROW_HEIGHT;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${height}" font-family="sans-serif" font-size="13" fill="#1f2328">`,
    '<title>Time and peak memory of lakesink and DuckDB</title>',
    `<rect width="${WIDTH}" height="${height}" rx="6" fill="#ffffff"/>`,
    bar(12, 12, BAR_HEIGHT, COLOURS.lakesink),
    text(33, 24, 'lakesink'),
    bar(102, 12, BAR_HEIGHT, COLOURS.duckdb),
    text(123, 24, 'DuckDB'),
    ...pairs.map(({ title }, row) => text(12, TOP + row * ROW_HEIGHT + 21, title)),
    ...PANELS.flatMap((panel, index) => drawPanel(panel, LABEL_WIDTH + index * PANEL_WIDTH, pairs)),
    '</svg>\n',
  ].join('\n');
}
