"""Load a CSV file of orders into the SQLite database that SHOP_DATABASE names."""

import csv
import os
import sqlite3
import sys

with open(sys.argv[1], newline="") as file:
    orders = list(csv.DictReader(file))

with sqlite3.connect(os.environ["SHOP_DATABASE"]) as database:
    database.execute("DROP TABLE IF EXISTS orders")
    database.execute("CREATE TABLE orders (product TEXT, amount INTEGER)")
    database.executemany("INSERT INTO orders VALUES (:product, :amount)", orders)

print("Loaded", len(orders), "orders")
