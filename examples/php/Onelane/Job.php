<?php

declare(strict_types=1);

namespace Onelane;

/** Throw it from a handler to fail the job without another attempt. */
final class Permanent extends \RuntimeException
{
}

/** What throwIfStopped throws. Let it out of the handler. */
final class Stopped extends \RuntimeException
{
}

/** One attempt at a job, as its handler sees it. */
final class Job
{
    public readonly string $id;
    public readonly string $queue;
    public readonly string $kind;
    public readonly string $key;
    public readonly mixed $payload;
    public readonly int $attempt;
    /** Greater than that of every earlier holder of the key, so that your database can refuse a stale write. */
    public readonly int $fence;
    /** @var array<string, string> */
    public readonly array $metadata;

    /**
     * @param array<string, mixed> $claimed
     * @param \Closure(): ?string $whyStopped
     */
    public function __construct(private readonly Client $client, array $claimed, private readonly \Closure $whyStopped)
    {
        foreach (['id', 'queue', 'kind', 'key', 'payload', 'attempt', 'fence'] as $field) {
            $this->$field = $claimed[$field];
        }
        $this->metadata = $claimed['metadata'] ?? [];
    }

    /** Says why the handler should stop, if it should: "lease_lost", "timeout", "cancelled" or "shutdown". */
    public function whyStopped(): ?string
    {
        return ($this->whyStopped)();
    }

    public function throwIfStopped(): void
    {
        $why = $this->whyStopped();
        if ($why !== null) {
            throw new Stopped("the job was stopped: $why");
        }
    }

    /** Publishes any JSON value. It is dropped if the server is away. */
    public function progress(mixed $value): void
    {
        try {
            $this->client->send('POST', '/v1/exchange', ['renew' => [['id' => $this->id, 'fence' => $this->fence, 'progress' => $value]]], timeout: 2);
        } catch (Problem $problem) {
            if ($problem->problemCode !== 'unavailable') {
                throw $problem;
            }
        }
    }
}
