"""All that is kept, and all the SQL. `database` runs transactions; each other module is one kind of record."""
