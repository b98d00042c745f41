CREATE TABLE tickets (
    id         bigserial PRIMARY KEY,
    team_id    bigint NOT NULL,
    title      text NOT NULL,
    priority   smallint NOT NULL DEFAULT 0,
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON tickets (team_id, created_at);
CREATE INDEX ON tickets (team_id, updated_at);
CREATE INDEX ON tickets (team_id, priority);
