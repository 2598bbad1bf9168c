// Preloaded into each measured process: gives its peak resident size, in bytes, on descriptor 3.
const { writeSync } = require('node:fs');

process.on('exit', () => writeSync(3, String(process.resourceUsage().maxRSS * 1024)));
