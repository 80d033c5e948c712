<?php

// A small client and worker for Onelane's HTTP API, for PHP 8.1 and later. Copy this file and its
// folder, and add the routes that you need.
//
// The worker follows docs/workers.md. A second PHP process renews its lease, so a handler may block
// for as long as its timeout. What it cannot do:
//
// - Interrupt a handler. A timeout, a cancel, a lost lease or a shutdown reaches a handler only when
//   that calls $job->throwIfStopped(). Call it between steps, and before each write.
// - Run two jobs at once, or claim runs. Start more processes instead.
// - Stop gracefully without the pcntl extension. SIGTERM then ends it at once, and its job is handed
//   on when the lease lapses. Even with pcntl, the grace period starts only once a blocking call returns.
// - See that it is frozen, except on Linux. Elsewhere a stopped worker keeps its job until the timeout.
// - Run on Windows, under a web server, or where proc_open is disabled. The client can.

declare(strict_types=1);

require_once __DIR__ . '/Onelane/Client.php';
require_once __DIR__ . '/Onelane/Job.php';
require_once __DIR__ . '/Onelane/Renewer.php';
require_once __DIR__ . '/Onelane/Worker.php';
