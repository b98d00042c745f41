<?php

namespace App\Api;

final class TokenGuard
{
    public function __construct(private \PDO $db)
    {
    }

    /** The id of the user whom a bearer token belongs to, or null. */
    public function userId(string $token): ?int
    {
        $query = $this->db->prepare('SELECT user_id FROM api_tokens WHERE digest = ?');
        $query->execute([hash('sha256', $token)]);
        $id = $query->fetchColumn();

        return $id === false ? null : (int) $id;
    }
}
