<?php

// Enqueues the scans of two orders, and prints what became of each once a worker has run it.
// Running it twice adds nothing.

declare(strict_types=1);

require __DIR__ . '/Onelane.php';

$scans = [
    'scan-1' => ['order:7', 3],
    'scan-2' => ['order:8', 5],
    'scan-3' => ['order:7', -1],
    'scan-4' => ['order:7', 4],
];

$onelane = Onelane\Client::fromEnvironment();
$enqueued = [];
foreach ($scans as $id => [$order, $units]) {
    $enqueued[] = $onelane->enqueue('scans', ['kind' => 'consume', 'key' => $order, 'payload' => ['units' => $units], 'request_id' => $id]);
}
foreach ($enqueued as ['id' => $id, 'outcome' => $outcome]) {
    $job = $onelane->wait($id);
    printf("%s %s %s %s\n", $job['key'], $outcome, $job['state'], json_encode($job['result']));
}
