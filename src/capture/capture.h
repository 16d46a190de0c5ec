/* Runs a plan: one lane for each CPU, the workload, signals and hotplug.
 *
 *   request (cmd/capture_options.h) and chain -> plan_create() -> capture_run() -> the chain's
 * hooks
 */
#pragma once

#include "capture/sink.h"

struct capture_result {
	uint64_t start_ns, end_ns; /* of the run, on the samples' clock */

	/* How the command ended, if it did. These are set even when the capture fails. */
	bool exec_failed;
	int exit_status;
	int exit_signal;	     /* 0 if it exited */
	uint64_t user_ns, system_ns; /* with the descendants that were waited for */

	/** SIGINT, SIGTERM or SIGHUP, if one ended the capture. The caller should finish its
	 * output, then die of it. */
	int stop_signal;
	/** The command was ended by us, for a timeout or a stop: its signal is no failure. */
	bool command_stopped;
};

/** Captures until the command or all target tasks have ended, a signal or the control channel says
 * stop, or capture_stop() is called. After a failure in
 * mid-run the command runs on unharmed, and is waited for.
 * Threads: the main one; other threads must have signals blocked. It may be called again. */
PC_CHECKED struct pc_error *capture_run(
	const struct plan *plan, const struct notes *notes, struct capture_result *ret);

/** Runs on a lane's thread. state is the visiting sink's for that lane. */
typedef struct pc_error *lane_visit_fn(void *context, struct lane *lane, void *state);

/** Has every open lane, offline ones too, drain its ring and then call visit, side by side, and
 * waits for them. The totals up to each visit have reached the timeline when it returns.
 * Threads: only in the hooks enable, started, timer, signal, woken and stopped. */
PC_CHECKED struct pc_error *capture_visit_lanes(
	struct capture *capture, const struct sink *sink, lane_visit_fn *visit, void *context);

/** Tells the timeline of the sideband that the tracker has found lost, which otherwise happens once
 * a second. Threads: as above. */
PC_CHECKED struct pc_error *capture_tell_lost_sideband(struct capture *capture);

/** The same for the fingerprints of mapped files, at a time. With again, the latest thousands are
 * told once more the next time: a new piece needs them too. Threads: as above. */
PC_CHECKED struct pc_error *capture_tell_files(
	struct capture *capture, uint64_t time_ns, bool again);

/** When events were, or will be, first enabled: the timers count from here. From started on. */
uint64_t capture_start_ns(const struct capture *capture);

/** Whether SIGINT, SIGTERM or SIGHUP has come, during the run or since.
 * Threads: any, from begin to end. All but the conductor's may miss it once, so they ask again. */
bool capture_is_interrupted(const struct capture *capture);

/** Ends the capture soon; a command gets SIGTERM. Threads: any, from begin to end. */
void capture_stop(struct capture *capture);

/** Ends the capture soon, but leaves a command to run on; it is waited for. Threads: as above. */
void capture_leave(struct capture *capture);

/** Has the conductor call the woken hooks soon. Threads: any, from begin to end. */
void capture_wake(struct capture *capture);
