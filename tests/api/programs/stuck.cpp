// Hangs in the way that its argument names, beside a pool of idle workers.
#include <atomic>
#include <condition_variable>
#include <csignal>
#include <cstring>
#include <mutex>
#include <thread>
#include <unistd.h>

static std::mutex lock;
static std::condition_variable work, answer;
static std::atomic<bool> ready;

static void idle()
{
	std::unique_lock<std::mutex> held(lock);
	work.wait(held, [] { return false; }); // idle
}

static void ask()
{
	std::unique_lock<std::mutex> held(lock);
	answer.wait(held, [] { return ready.load(); }); // condition
}

__attribute__((noinline)) static unsigned mix(unsigned value)
{
	for (volatile int i = 0; i < 5; i++)
		value = value * 3 + 1;
	return value;
}

static void spin()
{
	volatile unsigned sum = 0;
	for (int i = 0; i < 1000; i++)
		sum += i;
	while (!ready) // spin
		sum = mix(sum);
}

static void poll()
{
	while (!ready)
		usleep(1000); // poll
}

static void report(int signal)
{
	std::signal(signal, SIG_DFL);
	_exit(128 + signal);
}

int main(int, char **argv)
{
	if (!strcmp(argv[1], "suicide"))
		raise(SIGKILL);
	if (!strcmp(argv[1], "handler")) {
		std::signal(SIGTERM, report);
		ask();
	}
	std::thread guilty(!strcmp(argv[1], "spin") ? spin : !strcmp(argv[1], "poll") ? poll : ask);
	std::thread pool[] = { std::thread(idle), std::thread(idle), std::thread(idle) };
	guilty.join(); // join
}
