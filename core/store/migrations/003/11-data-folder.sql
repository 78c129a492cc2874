-- Its one row says where the data lay at the last start, so that a move is noticed.
CREATE TABLE data_folder (folder TEXT NOT NULL, workspaces TEXT NOT NULL);
