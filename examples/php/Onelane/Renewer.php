<?php

declare(strict_types=1);

namespace Onelane;

/** Seconds on the monotonic clock, which the worker and its renewer share. */
function now(): float
{
    return hrtime(true) / 1e9;
}

/**
 * Renews the lease of the worker's job from a second process, where no handler can hold it up.
 *
 * That process reads the job to renew from its input, and ends with it, so it cannot outlive the worker.
 * It answers into a file, since a pipe would fill up behind a handler that never looks.
 */
final class Renewer
{
    /** @var resource */
    private $process;
    /** @var resource */
    private $orders;
    /** @var resource */
    private $answers;
    /** @var array{fence: int, safe_until: float, cancelled: bool} */
    private array $lease;

    public function __construct(Client $client, private readonly int $leaseSeconds)
    {
        $path = tempnam(sys_get_temp_dir(), 'onelane');
        $this->answers = fopen($path, 'r+');
        $code = 'require $argv[1]; Onelane\Renewer::serve();';
        $this->process = proc_open([PHP_BINARY, '-r', $code, __DIR__ . '/../Onelane.php'], [['pipe', 'r'], ['file', $path, 'a']], $pipes);
        unlink($path);
        $this->orders = $pipes[0];
        $this->order([$client, $leaseSeconds, getmypid()]); // not as arguments, which would show the token to all
    }

    public function __destruct()
    {
        proc_terminate($this->process, 9); // it may be amid a call
        proc_close($this->process);
    }

    public function hold(string $id, int $fence, float $safeUntil): void
    {
        ftruncate($this->answers, 0);
        rewind($this->answers);
        $this->lease = ['fence' => $fence, 'safe_until' => $safeUntil, 'cancelled' => false];
        $this->order(['id' => $id, 'fence' => $fence]);
    }

    public function release(): void
    {
        $this->order([]);
    }

    /** Says "lease_lost" if at most a tenth of the lease is left, or else "cancelled" if the job is. */
    public function trouble(): ?string
    {
        fseek($this->answers, 0, SEEK_CUR); // forgets that the end was reached
        while (($line = fgets($this->answers)) !== false) {
            $answer = json_decode($line, true);
            if (($answer['fence'] ?? null) === $this->lease['fence']) {
                $this->lease = $answer;
            }
        }
        if ($this->lease['safe_until'] - now() <= $this->leaseSeconds / 10) {
            return 'lease_lost';
        }
        return $this->lease['cancelled'] ? 'cancelled' : null;
    }

    /** @param array<mixed> $order */
    private function order(array $order): void
    {
        if (@fwrite($this->orders, base64_encode(serialize($order)) . "\n") === false) {
            throw new \RuntimeException('the process that renews leases has ended');
        }
    }

    /** Is the second process. */
    public static function serve(): void
    {
        if (function_exists('pcntl_signal')) { // a signal to the whole group is meant for the worker
            pcntl_signal(SIGTERM, SIG_IGN);
            pcntl_signal(SIGINT, SIG_IGN);
        }
        [$client, $leaseSeconds, $workerPid] = self::nextOrder();
        $pause = (int) (min($leaseSeconds / 6, 1) * 1e6);
        for ($held = []; $held !== null;) {
            [$input, $none] = [[STDIN], null];
            if (stream_select($input, $none, $none, 0, $pause)) {
                $held = self::nextOrder();
            } elseif ($held !== [] && !self::isFrozen($workerPid)) {
                self::renew($client, $held, $leaseSeconds);
            }
        }
    }

    /** @return array<mixed>|null null once the worker has ended */
    private static function nextOrder(): ?array
    {
        $line = fgets(STDIN);
        return $line === false ? null : unserialize(base64_decode($line), ['allowed_classes' => [Client::class]]);
    }

    private static function isFrozen(int $pid): bool
    {
        return preg_match('/^State:\s+T/mi', (string) @file_get_contents("/proc/$pid/status")) === 1;
    }

    /** @param array{id: string, fence: int} $held */
    private static function renew(Client $client, array $held, int $leaseSeconds): void
    {
        $sent = now();
        try {
            [$renewed] = $client->send('POST', '/v1/exchange', ['renew' => [$held]], $leaseSeconds / 3)['renewed'];
        } catch (Problem $problem) {
            error_log("cannot renew job {$held['id']}: {$problem->getMessage()}");
            return;
        }
        $safeUntil = isset($renewed['error']) ? 0 : $sent + $leaseSeconds;
        echo json_encode(['fence' => $held['fence'], 'safe_until' => $safeUntil, 'cancelled' => $renewed['cancel_requested'] ?? false]) . "\n";
    }
}
