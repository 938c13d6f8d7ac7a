DROP TABLE IF EXISTS "orders_{{ ds }}";
CREATE TABLE "orders_{{ ds }}" AS SELECT * FROM orders WHERE day = '{{ ds }}';
