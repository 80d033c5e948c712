<?php

// A small client of Onelane's HTTP API, for PHP 8.1 and later. Copy it, and add the routes that you need.

declare(strict_types=1);

namespace Onelane;

/** A refusal by the server, or "unavailable" if it did not answer. */
final class Problem extends \RuntimeException
{
    /** @param string|null $activeJobId with "key_busy", the job that has the key */
    public function __construct(public readonly string $problemCode, string $detail, public readonly ?string $activeJobId = null)
    {
        parent::__construct($detail);
    }
}

/** Throw it from a handler to fail the job without another attempt. */
final class Permanent extends \RuntimeException
{
}

final class Client
{
    private const CALL_TIMEOUT_SECONDS = 30;
    private const MAX_TRIES = 8;

    public function __construct(private readonly string $url, private readonly string $token = '')
    {
    }

    public static function fromEnvironment(): self
    {
        return new self(getenv('ONELANE_URL') ?: 'http://127.0.0.1:7410', (string) getenv('ONELANE_TOKEN'));
    }

    /**
     * Adds a job. It always has a request id, so that sending it again cannot add a second one.
     *
     * @param array<string, mixed> $job
     * @return array<string, mixed> its id and outcome
     */
    public function enqueue(string $queue, array $job): array
    {
        return $this->call('POST', "/v1/queues/$queue/jobs", ['request_id' => $job['request_id'] ?? self::newRequestId()] + $job);
    }

    /**
     * Returns a job once it has finished.
     *
     * @return array<string, mixed>
     */
    public function wait(string $id): array
    {
        do {
            $job = $this->call('GET', "/v1/jobs/$id?wait=10s");
        } while (!in_array($job['state'], ['done', 'failed', 'cancelled'], true));
        return $job;
    }

    /**
     * Runs one job after another while $goOn says so. A handler's value is the job's result.
     *
     * PHP cannot renew in the background, so a handler calls its second argument between
     * steps that are shorter than the lease. That throws if the job was cancelled or lost.
     *
     * @param callable(array<string, mixed>, callable(mixed): void): mixed $handler
     * @param callable(): bool $goOn
     */
    public function work(string $queue, callable $handler, callable $goOn, string $lease = '30s'): void
    {
        $worker = gethostname() . ':' . getmypid();
        while ($goOn()) {
            $claim = ['wait' => '2s', 'lease' => $lease, 'worker' => $worker, 'request_id' => self::newRequestId()];
            try {
                foreach ($this->call('POST', "/v1/queues/$queue/claim", $claim)['jobs'] as $job) {
                    $this->run($job, $handler);
                }
            } catch (Problem $problem) {
                if (!in_array($problem->problemCode, ['lease_lost', 'unavailable'], true)) {
                    throw $problem;
                }
                error_log($problem->getMessage());
            }
        }
    }

    /**
     * Makes a call, and repeats it while the server or its store is away. Use it only for calls that are safe to repeat.
     *
     * @param array<string, mixed>|null $body
     * @return array<string, mixed>
     */
    public function call(string $method, string $path, ?array $body = null): array
    {
        for ($tries = 1;; $tries++) {
            try {
                return $this->send($method, $path, $body);
            } catch (Problem $problem) {
                if ($tries === self::MAX_TRIES || $problem->problemCode !== 'unavailable') {
                    throw $problem;
                }
                usleep(50_000 * 2 ** $tries);
            }
        }
    }

    /** @param array<string, mixed> $job */
    private function run(array $job, callable $handler): void
    {
        [$path, $held] = ["/v1/jobs/{$job['id']}", ['fence' => $job['fence']]];
        $renew = function (mixed $progress = null) use ($path, $held): void {
            if ($this->call('POST', "$path/renew", $held + ['progress' => $progress])['cancel_requested']) {
                throw new \RuntimeException('the job was cancelled');
            }
        };
        try {
            $this->call('POST', "$path/complete", $held + ['result' => $handler($job, $renew)]);
        } catch (\Throwable $error) {
            $this->call('POST', "$path/fail", $held + ['error' => $error->getMessage(), 'permanent' => $error instanceof Permanent]);
        }
    }

    /**
     * @param array<string, mixed>|null $body
     * @return array<string, mixed>
     */
    private function send(string $method, string $path, ?array $body): array
    {
        $flags = JSON_THROW_ON_ERROR | JSON_PRESERVE_ZERO_FRACTION | JSON_INVALID_UTF8_SUBSTITUTE;
        $context = stream_context_create(['http' => [
            'method' => $method,
            'header' => ['Content-Type: application/json', "Authorization: Bearer $this->token"],
            'content' => $body === null ? '' : json_encode($body, $flags),
            'timeout' => self::CALL_TIMEOUT_SECONDS,
            'ignore_errors' => true,
        ]]);
        $stream = @fopen(rtrim($this->url, '/') . $path, 'r', false, $context);
        if ($stream === false) {
            throw new Problem('unavailable', "no answer from $this->url");
        }
        $status = (int) explode(' ', stream_get_meta_data($stream)['wrapper_data'][0])[1];
        $answer = $status === 204 ? [] : json_decode((string) stream_get_contents($stream), true, 1024, JSON_BIGINT_AS_STRING);
        if (!is_array($answer) || $status >= 400) {
            $detail = $answer['detail'] ?? "an unreadable answer with status $status";
            throw new Problem($answer['code'] ?? 'unavailable', $detail, $answer['active_job_id'] ?? null);
        }
        return $answer;
    }

    private static function newRequestId(): string
    {
        return bin2hex(random_bytes(16));
    }
}
