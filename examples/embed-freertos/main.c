/* Starts FreeRTOS on qemu's mps2-an386, a Cortex-M4, and reports through semihosting. */

#include <stdbool.h>

#include "rtos.h"

enum { BACKGROUND = 1, SLOW_WORKERS, MAIN, FAST_WORKERS };
enum { PRINT = 0x04, EXIT = 0x18, SUCCESS = 0x20026, FAILURE = 0x20023 };

void main_task(void), submit_in_background(void), on_tick(void);
void vPortSVCHandler(void), xPortPendSVHandler(void), xPortSysTickHandler(void);

static bool has_failed;

static void semihost(uintptr_t operation, uintptr_t argument) {
    register uintptr_t r0 __asm__("r0") = operation, r1 __asm__("r1") = argument;
    __asm__ volatile("bkpt 0xab" : "+r"(r0) : "r"(r1) : "memory");
}

static void print(const char *text) { semihost(PRINT, (uintptr_t)text); }

static void print_number(uint32_t number) {
    if (number >= 10) print_number(number / 10);
    print((char[]){'0' + number % 10, 0});
}

void report(const char *what, uint32_t found, uint32_t expected) {
    has_failed |= found != expected;
    print(what);
    print(": ");
    print_number(found);
    print(found == expected ? "\n" : ", which is WRONG\n");
}

void fault(void) {
    print("a fault or a failed assertion\n");
    semihost(EXIT, FAILURE);
}

void exit_with_verdict(void) {
    uint32_t used = 0;
    for (int i = 0; i < MAX_WORKERS; i++) {
        uint32_t words = WORKER_STACK_WORDS - uxTaskGetStackHighWaterMark(worker_tasks[i]);
        if (words > used) used = words;
    }
    report("bytes of a worker's stack in use", 4 * used, 4 * used);
    semihost(EXIT, has_failed ? FAILURE : SUCCESS);
}

void sleep_ms(uint32_t milliseconds) { vTaskDelay(milliseconds); }

void put_workers_below_this_task(void) {
    for (int i = 0; i < MAX_WORKERS; i++) vTaskPrioritySet(worker_tasks[i], SLOW_WORKERS);
}

void vApplicationTickHook(void) { on_tick(); }
void vApplicationStackOverflowHook(TaskHandle_t task, char *name) { fault(); }

static void run_background(void *unused) {
    for (;;) submit_in_background();
}

static void run_main(void *unused) {
    main_task();
    fault();
}

/* qemu has loaded the data, and its memory begins as zeros. */
static void reset(void) {
    static StackType_t main_stack[1024], background_stack[256];
    static StaticTask_t tasks[2];
    rtos_start_worker_tasks(FAST_WORKERS);
    xTaskCreateStatic(run_main, "main", 1024, NULL, MAIN, main_stack, &tasks[0]);
    xTaskCreateStatic(run_background, "background", 256, NULL, BACKGROUND, background_stack, &tasks[1]);
    vTaskStartScheduler();
}

__attribute__((section(".vectors"), used)) static void (*const vectors[16])(void) = {
    (void (*)(void))0x20400000, reset, fault, fault, fault, fault, fault,
    [11] = vPortSVCHandler, [14] = xPortPendSVHandler, [15] = xPortSysTickHandler,
};
