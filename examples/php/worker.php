<?php

// Counts the units of each order. Scans of one order come one at a time, in order, so the count needs no lock.

declare(strict_types=1);

require __DIR__ . '/Onelane.php';

$totals = []; // stands for your database

$consume = function (array $job, callable $renew) use (&$totals): array {
    $units = $job['payload']['units'] ?? null;
    if (!is_int($units) || $units < 1) {
        throw new Onelane\Permanent('units must be a positive whole number');
    }
    $total = ($totals[$job['key']] ?? 0) + $units;
    usleep(20_000); // the work
    $renew(['counted' => $units]);
    $totals[$job['key']] = $total;
    return ['total' => $total];
};

$running = true;
if (function_exists('pcntl_signal')) {
    pcntl_async_signals(true);
    foreach ([SIGTERM, SIGINT] as $signal) {
        pcntl_signal($signal, function () use (&$running): void {
            $running = false;
        });
    }
}

Onelane\Client::fromEnvironment()->work('scans', $consume, function () use (&$running): bool {
    return $running;
});
