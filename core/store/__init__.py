"""All that is kept, and all the SQL. `database` runs transactions; most other modules hold records."""
