-- The table that postgres-daily.mjs exports, with values that a JavaScript number or Date would change.
CREATE TABLE orders (
  id          int8 PRIMARY KEY,
  customer_id int8,
  ordered_on  date NOT NULL,
  due_on      date,
  paid_at     timestamptz,
  total       numeric(20, 2) NOT NULL
);

INSERT INTO orders VALUES
  (1,                   42,   '2025-03-01', '2025-03-31', '2025-03-01 23:30:00.000001+00', 19.90),
  (9007199254740993,    NULL, '2025-03-01', NULL,         NULL,                            123456789012345678.91),
  (3,                   7,    '2025-03-02', '2011-12-30', '2025-03-02 00:15:00+09',        0.10),
  (4,                   42,   '2025-03-02', '2025-04-01', NULL,                            5.00),
  (9223372036854775807, 7,    '2025-03-03', '2025-04-02', '2025-03-03 12:00:00+00',        -0.01);

-- The id of each order that is inserted, updated or deleted from here on.
CREATE TABLE order_changes (change_id bigserial PRIMARY KEY, id int8 NOT NULL);

CREATE FUNCTION log_order_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO order_changes (id) SELECT DISTINCT id FROM unnest(ARRAY[OLD.id, NEW.id]) AS id WHERE id IS NOT NULL;
  RETURN NULL;
END $$;

CREATE TRIGGER log_change AFTER INSERT OR UPDATE OR DELETE ON orders
FOR EACH ROW EXECUTE FUNCTION log_order_change();
