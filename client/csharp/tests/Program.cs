using System;
using System.Diagnostics;
using System.Linq;
using System.Reflection;

namespace Rally.Tests
{
    /// <summary>Runs the tests from the repository's root, or one of the parts that Go's tests and benchmarks drive.</summary>
    internal static class Program
    {
        private static int Main(string[] args)
        {
            switch (args.FirstOrDefault())
            {
                case "primitives": return CryptoTests.AnswerGo();
                case "live": return Run(new[] { typeof(Live) }, args[1]);
                case "frames": return Benchmarks.Frames(args[1], TimeSpan.FromSeconds(int.Parse(args[2])));
                case "echoes": return Benchmarks.Echoes(args[2..], TimeSpan.FromSeconds(int.Parse(args[1])));
                default: return Run(typeof(Program).Assembly.GetTypes().Where(type => type.Name.EndsWith("Tests")).ToArray(), args.FirstOrDefault() ?? "");
            }
        }

        /// <summary>A test is a public static method that takes and returns nothing.</summary>
        private static int Run(Type[] classes, string filter)
        {
            MethodInfo[] tests = classes.SelectMany(type => type.GetMethods(BindingFlags.Public | BindingFlags.Static))
                .Where(method => method.ReturnType == typeof(void) && $"{method.DeclaringType!.Name}.{method.Name}".Contains(filter)).ToArray();
            var watch = Stopwatch.StartNew();
            int failed = tests.Count(test => !Passes(test));
            Console.WriteLine($"{tests.Length - failed} of {tests.Length} passed on {(Type.GetType("Mono.Runtime") == null ? ".NET" : "Mono")}, in {watch.Elapsed.TotalSeconds:0.0} s");
            return failed == 0 && tests.Length > 0 ? 0 : 1;
        }

        private static bool Passes(MethodInfo test)
        {
            try
            {
                test.Invoke(null, null);
                return true;
            }
            catch (TargetInvocationException error)
            {
                Console.WriteLine($"FAILED {test.DeclaringType!.Name}.{test.Name}: {error.InnerException}");
                return false;
            }
        }
    }
}
