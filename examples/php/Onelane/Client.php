<?php

declare(strict_types=1);

namespace Onelane;

/** A refusal by the server, or "unavailable" if the outcome is unknown and the call may be sent again. */
final class Problem extends \RuntimeException
{
    /** @param string|null $activeJobId with "key_busy", the job that has the key */
    public function __construct(public readonly string $problemCode, string $detail, public readonly ?string $activeJobId = null)
    {
        parent::__construct($detail);
    }
}

final class Client
{
    private const CALL_TIMEOUT_SECONDS = 30;
    private const MAX_TRIES = 8;

    public function __construct(public readonly string $url, #[\SensitiveParameter] private readonly string $token = '')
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
        $job['request_id'] ??= bin2hex(random_bytes(16));
        return $this->call('POST', '/v1/queues/' . rawurlencode($queue) . '/jobs', $job);
    }

    /**
     * Returns a job once it has finished.
     *
     * @return array<string, mixed>
     */
    public function wait(string $id): array
    {
        do {
            $job = $this->call('GET', '/v1/jobs/' . rawurlencode($id) . '?wait=10s');
        } while (!in_array($job['state'], ['done', 'failed', 'cancelled'], true));
        return $job;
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

    /**
     * Makes one try at a call, and gives up if the server is silent for so many seconds.
     *
     * @param array<string, mixed>|null $body
     * @return array<string, mixed>
     */
    public function send(string $method, string $path, ?array $body = null, float $timeout = self::CALL_TIMEOUT_SECONDS): array
    {
        $flags = JSON_THROW_ON_ERROR | JSON_PRESERVE_ZERO_FRACTION | JSON_INVALID_UTF8_SUBSTITUTE;
        $context = stream_context_create(['http' => [
            'method' => $method,
            'header' => ['Content-Type: application/json', "Authorization: Bearer $this->token"],
            'content' => $body === null ? '' : json_encode($body, $flags),
            'timeout' => $timeout,
            'ignore_errors' => true,
        ]]);
        $stream = @fopen(rtrim($this->url, '/') . $path, 'r', false, $context);
        if ($stream === false) {
            throw new Problem('unavailable', "no answer from $this->url");
        }
        $status = (int) (explode(' ', stream_get_meta_data($stream)['wrapper_data'][0] ?? '')[1] ?? 0);
        $answer = $status === 204 ? [] : json_decode((string) @stream_get_contents($stream), true, 1024, JSON_BIGINT_AS_STRING);
        if (!is_array($answer) || $status >= 400) {
            $detail = $answer['detail'] ?? "an unreadable answer with status $status";
            $refused = $status >= 400 && $status < 500 && $status !== 408;
            $code = $refused ? $answer['code'] ?? ($status === 429 ? 'unavailable' : 'invalid') : 'unavailable';
            throw new Problem($code, $detail, $answer['active_job_id'] ?? null);
        }
        return $answer;
    }
}
