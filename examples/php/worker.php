<?php

// Counts the units of each order. Scans of one order come one at a time, in order, so the count needs no lock.
// The header of Onelane.php says what a worker in PHP cannot do.

declare(strict_types=1);

require __DIR__ . '/Onelane.php';

$totals = []; // stands for your database

$consume = function (Onelane\Job $job) use (&$totals): array {
    $units = $job->payload['units'] ?? null;
    if (!is_int($units) || $units < 1) {
        throw new Onelane\Permanent('units must be a positive whole number');
    }
    $total = ($totals[$job->key] ?? 0) + $units;
    usleep(20_000); // the work
    $job->progress(['counted' => $units]);
    $job->throwIfStopped();
    $totals[$job->key] = $total;
    return ['total' => $total];
};

(new Onelane\Worker(Onelane\Client::fromEnvironment(), ['consume' => $consume], queues: ['scans']))->run();
