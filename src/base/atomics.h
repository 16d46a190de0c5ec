/* The one home of memory orders. Each wrapper names its step and what it pairs with. */
#pragma once

#include <linux/perf_event.h>

#include "base/macros.h"

/** How far the kernel has written. Pairs with its store of data_head: the records are visible. */
static inline uint64_t ring_load_head(const struct perf_event_mmap_page *page)
{
	return __atomic_load_n(&page->data_head, __ATOMIC_ACQUIRE);
}

/** Gives space back. Pairs with the kernel's read of data_tail: our reads end before it writes. */
static inline void ring_publish_tail(struct perf_event_mmap_page *page, uint64_t tail)
{
	__atomic_store_n(&page->data_tail, tail, __ATOMIC_RELEASE);
}

/** Makes a value, and all that was written before it, visible to shared_observe(). */
#define shared_publish(slot, value) __atomic_store_n(slot, value, __ATOMIC_RELEASE)

/** Reads a value together with all that its writer did before shared_publish(). */
#define shared_observe(slot) __atomic_load_n(slot, __ATOMIC_ACQUIRE)

/** Publishes value and observes the one before it, in one step: a handover in both directions. */
#define shared_swap(slot, value) __atomic_exchange_n(slot, value, __ATOMIC_ACQ_REL)

/** As shared_swap() if *slot equals *expected; else observes *slot into *expected and is false. */
#define shared_swap_if(slot, expected, value) \
	__atomic_compare_exchange_n(          \
		slot, expected, value, false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)

/** Adds to a count of users or of work left, ordered as shared_swap(). Gives the old count. */
#define shared_add(slot, amount) __atomic_fetch_add(slot, amount, __ATOMIC_ACQ_REL)

/** Takes the next number from a shared cursor. Orders nothing: the items were ready before. */
#define ticket_take(cursor) __atomic_fetch_add(cursor, 1, __ATOMIC_RELAXED)

/* A gauge is a figure that others only glance at, such as progress. It orders nothing. */
#define gauge_set(gauge, value) __atomic_store_n(gauge, value, __ATOMIC_RELAXED)
#define gauge_add(gauge, amount) ((void)__atomic_fetch_add(gauge, amount, __ATOMIC_RELAXED))
#define gauge_read(gauge) __atomic_load_n(gauge, __ATOMIC_RELAXED)
