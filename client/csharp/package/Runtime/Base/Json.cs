using System;
using System.Collections.Generic;
using System.Globalization;
using System.Text;

namespace Rally.Base
{
    /// <summary>
    /// Reads JSON, which .NET Standard cannot, into dictionaries, lists, strings, doubles, bools and nulls.
    /// </summary>
    internal sealed class Json
    {
        private const int MaxDepth = 32;

        private readonly string _text;
        private int _at;

        private Json(string text) => _text = text;

        /// <exception cref="FormatException">The text is not JSON.</exception>
        public static object? Parse(string text)
        {
            var json = new Json(text);
            object? value = json.Value(0);
            json.SkipSpace();
            return json._at == text.Length ? value : throw json.Unexpected();
        }

        private object? Value(int depth)
        {
            if (depth > MaxDepth) throw Unexpected();
            if (Take("{")) return Members(depth + 1);
            if (Take("[")) return Elements(depth + 1);
            if (Take("\"")) return RestOfString();
            if (Take("true")) return true;
            if (Take("false")) return false;
            if (Take("null")) return null;

            int start = _at;
            while (_at < _text.Length && "+-.eE0123456789".IndexOf(_text[_at]) >= 0) _at++;
            return double.TryParse(_text[start.._at], NumberStyles.Float, CultureInfo.InvariantCulture, out double number) ? number : throw Unexpected();
        }

        private Dictionary<string, object?> Members(int depth)
        {
            var members = new Dictionary<string, object?>();
            while (!Take("}"))
            {
                if ((members.Count > 0 && !Take(",")) || !Take("\"")) throw Unexpected();
                string name = RestOfString();
                members[name] = Take(":") ? Value(depth) : throw Unexpected();
            }
            return members;
        }

        private List<object?> Elements(int depth)
        {
            var elements = new List<object?>();
            while (!Take("]")) elements.Add(elements.Count == 0 || Take(",") ? Value(depth) : throw Unexpected());
            return elements;
        }

        private string RestOfString()
        {
            var text = new StringBuilder();
            for (char next = Next(); next != '"'; next = Next()) text.Append(next == '\\' ? Escaped() : next);
            return text.ToString();
        }

        private char Escaped()
        {
            char letter = Next();
            if (letter == 'u') return (char)ushort.Parse(new string(new[] { Next(), Next(), Next(), Next() }), NumberStyles.AllowHexSpecifier);
            int index = "\"\\/bfnrt".IndexOf(letter);
            return index >= 0 ? "\"\\/\b\f\n\r\t"[index] : throw Unexpected();
        }

        private char Next() => _at < _text.Length ? _text[_at++] : throw Unexpected();

        private bool Take(string token)
        {
            SkipSpace();
            bool found = string.CompareOrdinal(_text, _at, token, 0, token.Length) == 0;
            if (found) _at += token.Length;
            return found;
        }

        private void SkipSpace()
        {
            while (_at < _text.Length && char.IsWhiteSpace(_text[_at])) _at++;
        }

        private FormatException Unexpected() => new FormatException($"This is not JSON, from character {_at} on.");
    }
}
