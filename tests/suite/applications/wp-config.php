<?php
// WordPress on the database socket in its own folder, with no mail, cron or outside requests.
define('DB_NAME', 'wordpress');
define('DB_USER', 'wordpress');
define('DB_PASSWORD', '');
define('DB_HOST', 'localhost:' . dirname(__DIR__) . '/socket');
define('DB_CHARSET', 'utf8mb4');
define('DISABLE_WP_CRON', true);
define('WP_HTTP_BLOCK_EXTERNAL', true);
define('WP_SITEURL', 'http://127.0.0.1:1');
$table_prefix = 'wp_';

function wp_mail() {
    return true;
}

// The installer would otherwise probe the site's own URL.
$wp_filter['pre_http_request'][10][] = [
    'function' => fn() => new WP_Error('offline'),
    'accepted_args' => 0,
];

require ABSPATH . 'wp-settings.php';
