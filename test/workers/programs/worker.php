<?php

// The PHP worker of the fault suite. docs/worker-tests.md says what it must do.

declare(strict_types=1);

require __DIR__ . '/../../../examples/php/Onelane.php';

$obey = function (Onelane\Job $job): string {
    $orders = $job->payload;
    $report = fn (string $event) => print "$event $job->id $job->fence\n";
    $report('began');
    if ($orders['block']) {
        fgetc(STDIN);
    }
    for ($heard = false; $orders['until'] && !file_exists("{$orders['until']}/$job->fence"); usleep(20_000)) {
        if (!$heard && $job->whyStopped() !== null) {
            $heard = true;
            $report('told');
        }
        if ($heard && !$orders['stubborn']) {
            $job->throwIfStopped();
        }
    }
    if ($job->attempt <= $orders['failures']) {
        throw new RuntimeException('a planned failure');
    }
    $report('returned');
    return "result of $job->fence" . str_repeat(' ', $orders['padding']);
};

$worker = new Onelane\Worker(
    Onelane\Client::fromEnvironment(),
    ['obey' => $obey],
    leaseSeconds: (int) getenv('WORKER_LEASE'),
    graceSeconds: (int) getenv('WORKER_GRACE'),
);
$worker->run();
