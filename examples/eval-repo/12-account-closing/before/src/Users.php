<?php

namespace App;

final class Users
{
    public function __construct(private \PDO $db)
    {
    }

    public function byId(int $id): ?array
    {
        return $this->one('id = ?', $id);
    }

    public function byEmail(string $email): ?array
    {
        return $this->one('email = ?', $email);
    }

    public function close(int $id): void
    {
        $this->db->prepare('DELETE FROM users WHERE id = ?')->execute([$id]);
    }

    private function one(string $condition, int|string $value): ?array
    {
        $query = $this->db->prepare("SELECT * FROM users WHERE $condition");
        $query->execute([$value]);

        return $query->fetch(\PDO::FETCH_ASSOC) ?: null;
    }
}
