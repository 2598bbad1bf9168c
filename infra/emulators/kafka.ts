import { spawnSync } from 'node:child_process';
import type { Emulator } from './emulator.ts';

const LOAD_LIBRARY = 'import ctypes; library = ctypes.CDLL("librdkafka.so.1")';

/** librdkafka's mock cluster speaks Kafka's protocol, but keeps only a partition's last 5 MB. It chooses its own port. */
const MOCK_CLUSTER = `${LOAD_LIBRARY}
import signal
from ctypes import c_char_p, c_size_t, c_void_p

library.rd_kafka_new.restype = c_void_p
library.rd_kafka_mock_cluster_new.restype = c_void_p
library.rd_kafka_mock_cluster_bootstraps.restype = c_char_p

client = c_void_p(library.rd_kafka_new(0, None, None, c_size_t(0)))
cluster = c_void_p(library.rd_kafka_mock_cluster_new(client, 1))
# The admin of Confluent's client waits for a controller, which only a recent mock can name.
if hasattr(library, "rd_kafka_mock_set_controller_id"):
    library.rd_kafka_mock_set_controller_id(cluster, 1)
print("Mock cluster at", library.rd_kafka_mock_cluster_bootstraps(cluster).decode(), flush=True)
signal.pause()
`;

/** A real broker in a container, and otherwise a mock. Both create a topic on its first use, with 4 partitions. */
export const kafka: Emulator = {
  title: 'Kafka',
  ready: /Kafka Server started|Mock cluster at 127\.0\.0\.1:(?<port>\d+)\n/,
  container: {
    image: 'apache/kafka:3.9.1',
    port: 9092,
    env: {
      KAFKA_NODE_ID: '1',
      KAFKA_PROCESS_ROLES: 'broker,controller',
      KAFKA_LISTENERS: 'PLAINTEXT://:9092,CONTROLLER://:9093',
      KAFKA_CONTROLLER_LISTENER_NAMES: 'CONTROLLER',
      KAFKA_CONTROLLER_QUORUM_VOTERS: '1@localhost:9093',
      KAFKA_NUM_PARTITIONS: '4',
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: '1',
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: '0',
      KAFKA_GROUP_MIN_SESSION_TIMEOUT_MS: '1000',
    },
    advertise: (hostPort) => ({ KAFKA_ADVERTISED_LISTENERS: `PLAINTEXT://127.0.0.1:${hostPort}` }),
  },

  lacks: () =>
    spawnSync('python3', ['-c', LOAD_LIBRARY]).status === 0 ? undefined : 'python3 and librdkafka1',

  async command() {
    return { program: 'python3', args: ['-c', MOCK_CLUSTER] };
  },

  async connect(host, port) {
    return { KAFKA_BROKER: `${host}:${port}` };
  },
};
