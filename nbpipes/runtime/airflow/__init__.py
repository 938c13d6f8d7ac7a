"""What an exported DAG uses. `literals`, `params` and `virtualenvs` work without Airflow."""
