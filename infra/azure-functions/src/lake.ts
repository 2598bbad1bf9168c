import { dataset, day } from 'lakesink';

export function setting(name: string): string {
  const value = process.env[name];
  if (!value) throw new Error(`The app setting ${name} is missing. main.bicep sets it.`);
  return value;
}

/** Where events and files land. Put your own columns here. */
export const readings = dataset(`${setting('LAKE_URL')}/readings`, {
  schema: { id: 'long', device: 'string', at: 'timestamp', value: 'double' },
  partitionBy: day('at'),
});

/** Events and lines that do not fit. */
export const deadLetters = dataset(`${setting('LAKE_URL')}/dead-letters`, { partitionBy: day('at') });
