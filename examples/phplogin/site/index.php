<?php

// The PHP site. It logs users in and out, and knows nothing of the Go service
// but its address. Any name logs in: put your own password check here.

declare(strict_types=1);

session_start(['cookie_httponly' => true, 'cookie_samesite' => 'Lax', 'use_strict_mode' => true]);

if ($_SERVER['REQUEST_METHOD'] === 'POST') {
    $name = $_POST['user'] ?? '';
    session_regenerate_id(true);
    $_SESSION = is_string($name) && preg_match('/^[\pL\pN ._-]{1,50}$/uD', $name) === 1 ? ['user' => $name] : [];
    header('Location: /', true, 303);
    exit;
}

$user = $_SESSION['user'] ?? null;
$flash = $_SESSION['flash'] ?? '';
unset($_SESSION['flash']);
$service = getenv('SERVICE_URL') ?: 'http://127.0.0.1:8081';
?>
<!doctype html>
<html lang="en">
<title>Exports</title>
<p role="status"><?= htmlspecialchars($flash) ?></p>
<?php if ($user === null): ?>
<form method="post"><label>Name <input name="user" required></label> <button>Log in</button></form>
<?php else: ?>
<p>Hello, <?= htmlspecialchars($user) ?>.</p>
<form method="post" action="<?= htmlspecialchars($service) ?>/exports"><button>Start an export</button></form>
<form method="post"><button>Log out</button></form>
<?php endif ?>
</html>
