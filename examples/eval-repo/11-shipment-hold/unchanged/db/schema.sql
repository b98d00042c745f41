CREATE TABLE shipments (
    id       bigint PRIMARY KEY,
    stage    integer NOT NULL DEFAULT 0,
    carrier  text NOT NULL,
    postage  numeric(8, 2) NOT NULL
);

-- What the carriers may bill us for: all that has left the depot.
CREATE VIEW postage_due AS
SELECT carrier, sum(postage) AS total
FROM shipments
WHERE stage IN (2, 3)
GROUP BY carrier;
