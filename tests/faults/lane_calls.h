/* Logs the calls that must not lie on a sample's path, in a build that only tests use.
 *
 *   LANE_LOG=FILE   appends "THREAD FUNCTION SITE..." for each call by a lane's thread, where the
 *                   sites are return addresses in the program, innermost first
 */
#pragma once

/** For each wrapped function. Threads: any. */
void log_if_on_lane(const char *function);
