#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "ctlpool.h"

static atomic_long sum;

static void add_square(void *argument) {
    long *number = argument;
    sum += *number * *number;
    free(number);
}

int main(void) {
    ctlpool_config_t config = ctlpool_config_default();
    config.core_threads = 2;
    config.max_threads = 4;

    ctlpool_t *pool;
    ctlpool_status_t status = ctlpool_create(&config, &pool);
    for (long i = 1; i <= 100 && status == CTLPOOL_OK; i++) {
        long *number = malloc(sizeof *number);
        if (!number) abort();
        *number = i;
        /* If the task is accepted and never runs, the pool calls free(number). */
        status = ctlpool_execute(pool, add_square, number, free);
        if (status != CTLPOOL_OK) free(number);
    }
    if (pool) ctlpool_destroy(pool); /* Waits for the tasks. */

    if (status != CTLPOOL_OK) {
        fprintf(stderr, "ctlpool: %s\n", ctlpool_strerror(status));
        return EXIT_FAILURE;
    }
    printf("the first 100 squares sum to %ld\n", (long)sum);
    return EXIT_SUCCESS;
}
