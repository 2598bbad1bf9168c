export type { KafkaClient } from './client.ts';
export { consume } from './consume.ts';
export type { ConsumeOptions, MessageInfo } from './options.ts';
