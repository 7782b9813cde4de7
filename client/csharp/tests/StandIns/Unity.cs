// As much of Unity's API as the sample uses, so that it is at least compiled.
using System;

namespace UnityEngine
{
    public class MonoBehaviour
    {
    }

    public sealed class GameObject
    {
        public bool activeSelf { get; private set; }

        public void SetActive(bool value) => activeSelf = value;
    }

    public sealed class TooltipAttribute : Attribute
    {
        public TooltipAttribute(string tooltip)
        {
        }
    }

    public sealed class DefaultExecutionOrder : Attribute
    {
        public DefaultExecutionOrder(int order)
        {
        }
    }
}

namespace UnityEngine.Events
{
    public class UnityEvent<T>
    {
        public void Invoke(T argument)
        {
        }
    }
}
