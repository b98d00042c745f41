ALTER TABLE users ADD COLUMN closed_at timestamptz;

-- The address of a closed account can be used again.
CREATE UNIQUE INDEX users_open_email ON users (email) WHERE closed_at IS NULL;
DROP INDEX users_email;
