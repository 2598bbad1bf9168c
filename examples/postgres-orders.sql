-- The table that postgres-daily.mjs exports, with values that a JavaScript number or Date would change.
CREATE TABLE orders (
  id         int8 PRIMARY KEY,
  ordered_on date NOT NULL,
  due_on     date,
  paid_at    timestamptz,
  total      numeric(20, 2) NOT NULL
);

INSERT INTO orders VALUES
  (1,                   '2025-03-01', '2025-03-31', '2025-03-01 23:30:00.000001+00', 19.90),
  (9007199254740993,    '2025-03-01', NULL,         NULL,                            123456789012345678.91),
  (3,                   '2025-03-02', '2011-12-30', '2025-03-02 00:15:00+09',        0.10),
  (4,                   '2025-03-02', '2025-04-01', NULL,                            5.00),
  (9223372036854775807, '2025-03-03', '2025-04-02', '2025-03-03 12:00:00+00',        -0.01);
