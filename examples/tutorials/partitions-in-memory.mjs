// PySpark's repartition, step by step. Rows land in the same partitions as they do in Spark.
//
//   node examples/tutorials/partitions-in-memory.mjs

import { createDataFrame } from 'lakesink';

// df.rdd.getNumPartitions() and df.rdd.glom().collect()
async function printPartitions(title, df) {
  const partitions = (await df.glom()).map(
    (rows) => `[${rows.map(({ name, age }) => `${name} ${age}`).join(', ')}]`,
  );
  console.log(`${title}: ${await df.getNumPartitions()} -> ${partitions.join(' ')}`);
}

const people = [
  ['Alex', 20],
  ['Bob', 30],
  ['Cathy', 40],
];

// Spark slices the rows among its cores, here eight.
const df = createDataFrame(people, ['name', 'age'], { parallelism: 8 });
await printPartitions('parallelism 8', df);
await printPartitions('repartition(2)', df.repartition(2));

// Rows with equal values in the named columns share a partition.
const twoAlexes = createDataFrame([...people, ['Alex', 50]], ['name', 'age']);
await printPartitions("repartition(2, 'name')", twoAlexes.repartition(2, 'name'));
await printPartitions("repartition(4, 'name', 'age')", twoAlexes.repartition(4, 'name', 'age'));

// With no count, the size of the data decides.
await printPartitions("repartition('name')", twoAlexes.repartition('name'));
