<?php

namespace App\Web;

use App\Users;

final class Login
{
    public function __construct(private Users $users)
    {
    }

    public function check(string $email, string $password): ?int
    {
        $user = $this->users->byEmail($email);

        return $user && password_verify($password, $user['password_hash']) ? $user['id'] : null;
    }
}
